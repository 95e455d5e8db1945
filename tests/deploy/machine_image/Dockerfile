# A Debian machine for the tests, on the base of deploy/offline-image.sh.
FROM dkde-node-base:bookworm AS machine
ARG DEBIAN_MIRROR=http://deb.debian.org/debian
# The kubelet's tests start containerd. The older iptables needs fewer parts of the kernel.
RUN echo "deb $DEBIAN_MIRROR bookworm main" > /etc/apt/sources.list \
    && mkdir -p /var/log/apt \
    && apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        catatonit containerd containernetworking-plugins dbus iproute2 iptables openssl systemd \
    && systemctl disable containerd \
    && update-alternatives --set iptables /usr/sbin/iptables-legacy \
    && update-alternatives --set ip6tables /usr/sbin/ip6tables-legacy
COPY boot /boot-machine
ENV container=docker
ENTRYPOINT ["/boot-machine"]

# What holds a pod's namespaces open.
FROM scratch AS pause
COPY --from=machine /usr/bin/catatonit /pause
ENTRYPOINT ["/pause", "-P"]
