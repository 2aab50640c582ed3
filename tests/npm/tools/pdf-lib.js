import { PDFDocument, StandardFonts } from "pdf-lib";
const pdf = await PDFDocument.create();
pdf.setTitle("Invoice 7");
pdf.addPage().drawText("Total: 12.50", { font: await pdf.embedFont(StandardFonts.Helvetica) });
const read = await PDFDocument.load(await pdf.save());
return [read.getTitle(), read.getPageCount()];
