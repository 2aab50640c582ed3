from bs4 import BeautifulSoup

page = '<meta charset="latin-1"><ul><li><a href="/a">São &amp; co</a></li><li class="old"><a href="/b">B</ul>'
soup = BeautifulSoup(page.encode("latin-1"), "html.parser")
return [[link.text, link["href"]] for link in soup.select("li:not(.old) > a")]
