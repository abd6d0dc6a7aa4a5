sources:
  - name: lake
    schema: public
    tables: [{ name: orders }]

models:
  - name: by_status
    description: Orders by status
    columns:
      - { name: label, description: "The status's name", data_tests: [unique, not_null] }
  - name: yearly
    columns:
      - { name: year, data_tests: [unique] }
