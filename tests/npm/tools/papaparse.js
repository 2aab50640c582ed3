import Papa from "papaparse";
const { data: rows } = Papa.parse('name,total\n"Lee, Ana",12.5', { header: true, dynamicTyping: true });
return [rows, Papa.unparse(rows)];
