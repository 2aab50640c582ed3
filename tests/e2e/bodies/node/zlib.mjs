// `node:zlib` and the compression streams. One side compresses with `produce`, and both sides `consume` that.

import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { collect, outcomes, sample } from "./outcomes.mjs";

/** It spans several of the host's steps, also when it is stored without compression. */
const DATA = sample(300_000);
const dictionary = sample(5000);
const { Z_SYNC_FLUSH } = zlib.constants;
const digest = (bytes) => `${bytes.length} ${createHash("md5").update(bytes).digest("hex")}`;
const through = (data, transform) => collect(new Blob([data]).stream().pipeThrough(transform));

export async function produce() {
  const flushed = zlib.createDeflate();
  flushed.write("sent at once");
  await new Promise((resolve) => flushed.flush(resolve));
  const made = {
    gzip: zlib.gzipSync(DATA),
    stored: zlib.gzipSync(DATA, { level: 0 }),
    empty: zlib.gzipSync(""),
    deflate: await promisify(zlib.deflate)(DATA, { level: 9, windowBits: 10 }),
    raw: await collect(Readable.from([DATA, "end"]).pipe(zlib.createDeflateRaw())),
    withDictionary: zlib.deflateSync(DATA, { dictionary }),
    rawWithDictionary: zlib.deflateRawSync(DATA, { dictionary }),
    flushed: flushed.read(),
    web: await through(DATA, new CompressionStream("gzip")),
  };
  return Object.fromEntries(Object.entries(made).map(([name, bytes]) => [name, bytes.toString("base64")]));
}

export function consume(texts) {
  const made = Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text, "base64")]));
  const members = Buffer.concat([made.gzip, made.empty, made.stored, Buffer.alloc(9)]);
  const inChunks = (bytes, size) => Readable.from(Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size)));
  return outcomes({
    "whole data": async () => [
      ...[made.gzip, made.stored, made.empty, made.web, members].map((bytes) => digest(zlib.gunzipSync(bytes))),
      ...[made.gzip, made.deflate].map((bytes) => digest(zlib.unzipSync(bytes))),
      digest(await promisify(zlib.inflateRaw)(made.raw)),
      digest(zlib.inflateSync(Buffer.concat([made.deflate, Buffer.from("ignored")]))),
    ],
    dictionaries: () => [zlib.inflateSync(made.withDictionary, { dictionary }), zlib.inflateRawSync(made.rawWithDictionary, { dictionary })].map(digest),
    "a flush": () => zlib.inflateSync(made.flushed, { finishFlush: Z_SYNC_FLUSH }).toString(),
    streams: async () => [
      digest(await collect(inChunks(members, 9973).pipe(zlib.createUnzip()))),
      digest(await collect(inChunks(made.empty, 1).pipe(new zlib.Gunzip()))),
      digest(await collect(inChunks(DATA, 70_000).pipe(zlib.createGzip()).pipe(zlib.createGunzip()))),
      digest(await collect(Readable.from([]).pipe(zlib.createGzip()).pipe(zlib.createGunzip()))),
      digest(await through(made.deflate, new DecompressionStream("deflate"))),
    ],
    "a stream with listeners"() {
      const [stream, chunks] = [zlib.createGunzip(), []];
      stream.on("data", (chunk) => chunks.push(chunk)).end(made.gzip);
      return new Promise((resolve) => stream.on("end", () => resolve([digest(Buffer.concat(chunks)), stream.bytesWritten])));
    },
    crc32: () => [zlib.crc32("hello"), zlib.crc32(DATA, zlib.crc32("hello")), zlib.crc32("", 5)],
    "refuses data that is cut short": () => zlib.gunzipSync(made.gzip.subarray(0, -1)),
    "refuses a stream that is cut short": () => collect(zlib.createInflate().end(made.deflate.subarray(0, 99))),
    "refuses no data": () => zlib.inflateSync(Buffer.alloc(0)),
    "refuses a wrong checksum": () => promisify(zlib.gunzip)(Buffer.from(made.stored).fill(1, 500, 510)),
    "refuses another format": () => zlib.gunzipSync(made.deflate),
    "refuses text after gzip": () => zlib.gunzipSync(Buffer.concat([made.gzip, Buffer.from("more text")])),
    "refuses a missing dictionary": () => zlib.inflateSync(made.withDictionary),
    "refuses a wrong dictionary": () => zlib.inflateSync(made.withDictionary, { dictionary: Buffer.from("other") }),
    "refuses output past a limit": () => zlib.gunzipSync(made.gzip, { maxOutputLength: 1000 }),
    "refuses a level": () => zlib.gzipSync("", { level: 10 }),
    "refuses a number as data": () => zlib.gzipSync(1),
  });
}
