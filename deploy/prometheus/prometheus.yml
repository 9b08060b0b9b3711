# Every node gives the whole platform's figures, so there is one target: its public address.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: a2a-comms
    scrape_interval: 30s
    scheme: https
    authorization:
      credentials_file: a2a-metrics-token # This file holds A2A_METRICS_TOKEN.
    static_configs:
      - targets: [a2a.example]
