import io

from pypdf import PdfReader, PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


writer, saved, content = PdfWriter(), io.BytesIO(), ContentStream(None, None)
page = writer.add_blank_page(200, 200)
font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
content.set_data(b"BT /F 12 Tf 20 100 Td (Invoice 4821) Tj ET")
page.replace_contents(content)
page.compress_content_streams()
writer.add_blank_page()
writer.write(saved)
pages = PdfReader(saved).pages
return [len(pages), pages[0].extract_text()]
