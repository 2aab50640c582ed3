import jwt from "jsonwebtoken";
const token = jwt.sign({ sub: "ana" }, "secret", { noTimestamp: true });
return [token, jwt.verify(token, "secret").sub];
