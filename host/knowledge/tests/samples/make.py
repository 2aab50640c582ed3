"""Shows how the samples were made, with python-docx, XlsxWriter and python-pptx."""

import datetime
import random
import zipfile

import docx
import pptx
import xlsxwriter

letter = docx.Document()
letter.add_heading("Leave", 1)
paragraph = letter.add_paragraph("A sab")
paragraph.add_run("batical lasts six months in Évora.")
letter.add_paragraph("Ask your manager", style="List Bullet")
table = letter.add_table(2, 2)
for cell, text in zip(table._cells, ["Years", "Days", "5", "30"], strict=True):
    cell.text = text
letter.save("leave.docx")

with xlsxwriter.Workbook("prices.xlsx") as book:
    sheet = book.add_worksheet("Garden")
    sheet.write_row(0, 0, ["Item", "Price", "Since", "Double"])
    sheet.write_row(1, 0, ["Wheelbarrow", 89.5])
    sheet.write_datetime(1, 2, datetime.date(2024, 3, 9), book.add_format({"num_format": "yyyy-mm-dd"}))
    sheet.write_formula(1, 3, "=B2*2", None, 179)
    book.add_worksheet("Long").write_column(0, 0, [*["row"] * 10_100, "Trowel"])

deck = pptx.Presentation()
deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Quarterly harvest"
deck.save("review.pptx")


def with_part(source: str, target: str, part: str, content: str) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, content if name == part else old.read(name))


WORD = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
with_part("leave.docx", "bomb.docx", "word/document.xml", WORD + "<w:p/>" * 6_000_000)
STRINGS = '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
with_part("prices.xlsx", "echo.xlsx", "xl/sharedStrings.xml", STRINGS + f"<si><t>{'a' * 30_000}</t></si>" * 7 + "</sst>")
# The comment keeps the file from being refused merely for how well it is compressed.
SHEET = f"<!--{random.Random(0).randbytes(100_000).hex()}-->"
SHEET += '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
ROWS = f"<row>{'<c/>' * 10_000}</row>" * 250
with_part("prices.xlsx", "dense.xlsx", "xl/worksheets/sheet1.xml", f"{SHEET}{ROWS}</sheetData></worksheet>")
