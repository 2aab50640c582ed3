let log = "";
for (let line = 0; line < 20000; line++) log += `2026-03-${10 + (line % 19)} GET /items/${line} ${line % 7 ? 200 : 404} user${line % 97}@example.com\n`;
const missing = log.split("\n").filter((line) => / 404 /.test(line)).length;
const masked = log.replace(/\w+@example\.com/g, (address) => address.slice(0, 2).toUpperCase());
return [missing, masked.length];
