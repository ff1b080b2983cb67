# Scrapes the compose cluster. For another, change the URLs: one sentinel is enough, and with several
# the targets are still found while one is down. Put the password in password_file, or leave that empty
# for a cluster that has none. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slotkv
    basic_auth: &login {username: default, password_file: /tmp/slotkv-password}
    http_sd_configs:
      - {url: "http://sentinel1:9121/targets", refresh_interval: 15s, basic_auth: *login}
      - {url: "http://sentinel2:9121/targets", refresh_interval: 15s, basic_auth: *login}
      - {url: "http://sentinel3:9121/targets", refresh_interval: 15s, basic_auth: *login}
  - job_name: slotkv-archive # No alert fires if it has never run.
    basic_auth: *login
    static_configs: [{targets: ["archiver:9121"]}]
