agent: analyst
cases:
  - name: answers from the file, and shows the model no row
    message: Which region sold most?
    attachments: [../sales.csv]
    model:
      - tool_calls:
          - name: run_code
            arguments:
              code: |
                const text = await (await files.read(attachments[0])).text();
                const totals = new Map();
                for (const row of text.trim().split("\n").slice(1).map((line) => line.split(","))) {
                  totals.set(row[1], (totals.get(row[1]) ?? 0) + Number(row.at(-1)));
                }
                const bars = [...totals].map(([label, value]) => ({ label, value })).sort((a, b) => b.value - a.value);
                const chart = await tools.bar_chart({ title: "Sales by region", bars });
                return { best: bars[0].label, total: Math.round(bars[0].value), chart };
      - East sold most, with 287.
    expect:
      reply: East sold most, with 287.
      prompts:
        - {tools: [run_code], message: {$contains: for a program to read}}
        - {message: {$all: [{$contains: '"best":"East","total":287'}, {$contains: chart.svg}]}}
