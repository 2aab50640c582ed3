import datetime
import io

import openpyxl

book, saved = openpyxl.Workbook(), io.BytesIO()
book.active.append(["São Paulo", 2.5, datetime.date(2027, 1, 2), "=B1*2"])
book.save(saved)
return list(openpyxl.load_workbook(saved).active.values)
