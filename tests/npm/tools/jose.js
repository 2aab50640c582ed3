import * as jose from "jose";
const { publicKey, privateKey } = await jose.generateKeyPair("ES256");
const token = await new jose.SignJWT({ role: "admin" }).setProtectedHeader({ alg: "ES256" }).setExpirationTime("1h").sign(privateKey);
const key = await jose.importJWK(await jose.exportJWK(publicKey), "ES256");
const secret = crypto.getRandomValues(new Uint8Array(32));
const sealed = await new jose.EncryptJWT({ n: 1 }).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(secret);
return [(await jose.jwtVerify(token, key)).payload.role, (await jose.jwtDecrypt(sealed, secret)).payload];
