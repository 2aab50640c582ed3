import * as cheerio from "cheerio";
const $ = cheerio.load("<ul><li><a href='/a'>Caf&eacute;</a><li><a href='/b'>Tea</a></ul>");
return $("li > a").map((_, link) => `${$(link).text()} ${$(link).attr("href")}`).get();
