import axios from "axios";
const response = await axios.post(`${input.url}/echo`, { a: 1 }, { params: { q: "x y" }, timeout: 20000 });
return [response.status, response.data.path, response.data.body];
