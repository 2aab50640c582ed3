import { AwsClient } from "aws4fetch";
// The keys, the time and the signature are those of the "get-vanilla" case in AWS's test suite.
const keys = { accessKeyId: "AKIDEXAMPLE", secretAccessKey: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY" };
const client = new AwsClient({ ...keys, service: "service", region: "us-east-1" });
const signed = await client.sign("https://example.amazonaws.com/", { aws: { datetime: "20150830T123600Z" } });
const echoed = await (await client.fetch(`${input.url}/bucket/key`, { method: "PUT", body: "x" })).json();
return [signed.headers.get("authorization").split("Signature=")[1], echoed.path];
