import { marked } from "marked";
return marked.parse("# Title\n\nSome *text*");
