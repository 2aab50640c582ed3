import * as XLSX from "xlsx";
const book = XLSX.utils.book_new();
XLSX.utils.book_append_sheet(book, XLSX.utils.json_to_sheet([{ item: "Tea", price: 2.5 }]), "Prices");
const read = XLSX.read(XLSX.write(book, { type: "array", bookType: "xlsx" }));
return XLSX.utils.sheet_to_json(read.Sheets.Prices);
