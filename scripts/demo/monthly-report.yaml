name: monthly-report
topic: digest
segment: everyone
from_address: Acme <news@example.com>
subject: Your month
html_body: |
  <p>This was your month, {{ name | default: "friend" }}.</p>
cron: 0 8 15 * *
