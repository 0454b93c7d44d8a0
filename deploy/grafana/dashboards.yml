apiVersion: 1
providers:
  - name: postsift
    type: file
    options:
      path: /etc/grafana/dashboards
