// Validates each request against the OpenAPI file in the first argument, and answers with what it parsed.
// It prints its address, and ends when its stdin closes.
import express from "express";
import validator from "express-openapi-validator";

const app = express();
app.use(express.json(), express.urlencoded({ extended: true }), express.raw({ type: "application/pdf" }));
app.use((request, _, next) => {
  const pairs = request.headers.cookie?.split("; ").map((pair) => pair.split("=").map(decodeURIComponent));
  request.cookies = Object.fromEntries(pairs ?? []);
  next();
});
// A form has only text, so its numbers must be converted.
app.use(validator.middleware({ apiSpec: process.argv[2], validateRequests: { coerceTypes: true } }));
app.get("/v2/orders/:id/invoice", (_, response) => {
  response.attachment("invoice.pdf").send(Buffer.from("%PDF\xff\0", "latin1"));
});
app.use((request, response) => {
  const { query, body, cookies, files } = request;
  response.json({
    operation: request.openapi?.schema.operationId,
    path: request.openapi?.pathParams,
    query,
    cookies,
    trace: request.headers["x-trace"],
    body: Buffer.isBuffer(body) ? body.toString("hex") : body,
    files: files?.map((file) => [file.fieldname, file.originalname, file.mimetype, file.buffer.toString("hex")]),
  });
});
app.use((error, _request, response, next) =>
  error.status ? response.status(error.status).send(error.message) : next(error),
);

const server = app.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
