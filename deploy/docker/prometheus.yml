global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: postsift
    static_configs:
      - targets: ["postsift:9785"]
