import JSZip from "jszip";
const packed = await new JSZip().file("docs/a.txt", "olá ".repeat(500)).generateAsync({ type: "uint8array", compression: "DEFLATE" });
const text = await (await JSZip.loadAsync(packed)).file("docs/a.txt").async("string");
return [packed.length < 500, text.length];
