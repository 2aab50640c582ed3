# tenon trigger fire morning, after the steps at the top of tenon.toml
description: Reads the new invoices, asks a person about the large ones, and uploads a report
nodes:
  - {id: start, type: start, next: list}

  - id: list
    type: tool
    retry: &patiently {max_attempts: 4, backoff_ms: 10000}
    data:
      tool_ref: list_invoices
      parameters: {since: "{{trigger.previous}}", until: "{{trigger.scheduled_for}}"}
      output_key: ids
    next: any

  - {id: any, type: condition, data: {state_key: ids.result}, next: {true: invoices, false: nothing}}
  - {id: nothing, type: stop, data: {reply: No new invoices}}

  - id: invoices
    type: each
    data: {items: ids.result, item_key: id, output_key: reviews, on_error: fail}
    next: {item: download, default: report}

  - id: download
    type: tool
    retry: *patiently
    data: {tool_ref: "api:books:getPdf", parameters: {id: "{{id}}"}, output_key: pdf}
    next: read

  # A PDF that cannot be read goes into the report, and does not hold up the others.
  - id: read
    type: tool
    data: {tool_ref: read_total, parameters: {pdf: "{{pdf.result}}"}, output_key: total}
    next: {default: large, error: invoices}

  - id: large
    type: condition
    data: {state_key: total.result.amount, operator: gt, value: 5000}
    next: {true: announce, false: invoices}

  - id: announce
    type: tool
    data:
      tool_ref: notify
      parameters: {channel: accounting, text: "{{id}} for {{total.result.text}} needs a decision"}
    next: ask

  - id: ask
    type: human
    timeout_ms: 14400000 # four hours
    data: {prompt: "Pay {{total.result.text}} for {{id}}? (yes or no)", output_key: answer, scope: approve}
    next: {default: invoices, timeout: escalate}

  - id: escalate
    type: tool
    data:
      tool_ref: notify
      parameters: {channel: management, text: "{{id}} for {{total.result.text}} is overdue for a decision"}
    next: ask_again

  - id: ask_again
    type: human
    data: {prompt: "Overdue: pay {{total.result.text}} for {{id}}? (yes or no)", output_key: answer, scope: approve}
    next: invoices

  - id: report
    type: tool
    data: {tool_ref: write_report, parameters: {ids: "{{ids.result}}", reviews: "{{reviews}}"}, output_key: report}
    next: upload

  - id: upload
    type: tool
    retry: *patiently
    data: {tool_ref: "api:books:uploadReport", parameters: {body: {file: "{{report.result}}"}}, output_key: upload}
    next: done

  - {id: done, type: stop, data: {reply: "Uploaded the report {{upload.result.id}}"}}
