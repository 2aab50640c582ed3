import { Octokit } from "@octokit/rest";
const { data: issue } = await new Octokit({ baseUrl: input.url }).rest.issues.create({ owner: "o", repo: "r", title: "Bug" });
return [issue.path, issue.body];
