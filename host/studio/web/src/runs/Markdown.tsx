/** The Markdown renderer. It is large, so only `Answer` loads it. */
import type { ComponentProps } from "react";
import ReactMarkdown from "react-markdown";
import remarkGfm from "remark-gfm";
import { attempt } from "../attempt";

const SCHEMES = ["https:", "http:", "mailto:"];

/** An answer may link only to other places. A relative address would lead into the studio. */
function outwardUrl(written: string): string | undefined {
  const url = attempt(() => new URL(written));
  return url && SCHEMES.includes(url.protocol) && url.origin !== location.origin ? url.href : undefined;
}

function Link({ href, children }: ComponentProps<"a">) {
  if (!href) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** Loading an image would send whatever a model has put into its address, so it is only linked. */
function Image({ src, alt }: ComponentProps<"img">) {
  return <Link href={src}>[{alt ? `Image: ${alt}` : "Image"}]</Link>;
}

function Task({ checked }: ComponentProps<"input">) {
  return <input type="checkbox" aria-label={checked ? "Done" : "Not done"} checked={checked} disabled />;
}

const COMPONENTS = { a: Link, img: Image, input: Task, h1: "h3", h2: "h3" } as const;

/** HTML in the text is shown as text. */
export default function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS} urlTransform={outwardUrl}>
        {text}
      </ReactMarkdown>
    </div>
  );
}
