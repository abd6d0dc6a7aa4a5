name: marts
profile: oribi
flags:
  send_anonymous_usage_stats: false
models:
  marts:
    +persist_docs: { relation: true, columns: true }
