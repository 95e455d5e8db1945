apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dkde
spec:
  serviceName: dkde-peers
  replicas: 3
  podManagementPolicy: Parallel # no node is special, so none has to start first
  minReadySeconds: 15 # three rounds: a restarted node is counted again before the next one stops
  selector:
    matchLabels:
      app.kubernetes.io/name: dkde
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dkde
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be DKDE_* variables, which the node reads as options
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: dkde
      containers:
        - name: dkde
          image: dkde-node:local
          args:
            - serve
            - --listen=0.0.0.0:7420
            - --seed=dkde-peers:7420
            - --data-dir=/data
            - --cluster-key-file=/secrets/cluster.key
            - --api-token-file=/secrets/api.token
            # A pod that has met no peer is not ready. Remove this to run one replica.
            - --min-nodes=2
          lifecycle:
            preStop: # keep answering until every proxy has heard that this pod is going
              exec: {command: [sleep, "5"]}
          ports:
            - name: http
              containerPort: 7420
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret:
            secretName: dkde
            defaultMode: 0440
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
