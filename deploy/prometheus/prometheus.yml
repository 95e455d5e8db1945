# One job for each cluster. Any one node gives the fleet's figures; list them all to compare them.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: dkde
    # Unless the nodes have no token, or run with --public-read:
    # authorization: {credentials_file: /etc/prometheus/dkde.token}
    static_configs:
      - targets: ["127.0.0.1:7420", "127.0.0.1:7421", "127.0.0.1:7422"]
