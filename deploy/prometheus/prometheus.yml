scrape_configs:
  - job_name: postsift
    static_configs:
      - targets: ["127.0.0.1:9785"]
