agent: analyst
cases:
  - name: answers from the file, and shows the model no row
    message: Which region sold most?
    attachments: [../sales.csv]
    expect:
      reply: {$contains: '"best":"East","total":287'}
      prompts:
        - {tools: [run_code], message: {$contains: for a program to read}}
        - {message: {$contains: chart.svg}}
