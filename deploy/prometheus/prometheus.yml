global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: uni-gate
    authorization:
      # From `uni-gate token add prometheus --role metrics`.
      credentials_file: /etc/prometheus/secrets/metrics-token
    static_configs:
      - targets: ["control-plane:8095"]
