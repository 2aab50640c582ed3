description: Tells the operators that a run has failed
nodes:
  - {id: start, type: start, next: tell}

  # The next morning's run begins where the failed one would have ended, so only resuming covers its invoices.
  - id: tell
    type: tool
    retry: 2
    data:
      tool_ref: notify
      parameters:
        channel: operations
        text: |
          {{trigger.workflow}} failed: {{trigger.error.message}}
          To go on: tenon resume '{{trigger.run_id}}'
    next: done

  - {id: done, type: stop}
