import { useEffect, useState } from "react";
import { api } from "../api/client";
import { AS_EVENTS, readEvents } from "../api/stream";
import { fieldsOf, parseJson, textOf } from "../json";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Loading } from "../ui/states";

type Step = { url: string; code: string } | { error: unknown } | "done";

async function connect(name: string, signal: AbortSignal, onStep: (step: Step) => void): Promise<void> {
  let end: Step = { error: "the connection to Tenon was lost; sign in again" };
  const options = { ...AS_EVENTS, params: { path: { name } }, signal };
  const { response } = await api.POST("/api/connections/{name}/sign-in", options);
  await readEvents(response, ({ event, data }) => {
    const { url, code, error } = fieldsOf(parseJson(data));
    if (event === "prompt") onStep({ url: textOf(url), code: textOf(code) });
    else end = event === "done" ? "done" : { error: fieldsOf(error).message };
  });
  onStep(end);
}

/** Signs a person in to a connection, or tries one that needs nobody. Closing the dialog ends the attempt. */
export function SignIn({ name, onClose }: { name: string; onClose: () => void }) {
  const [step, setStep] = useState<Step>();
  useEffect(() => {
    const control = new AbortController();
    connect(name, control.signal, setStep).catch((error: unknown) => control.signal.aborted || setStep({ error }));
    return () => control.abort();
  }, [name]);
  return (
    <Dialog title={`Connect ${name}`} onClose={onClose}>
      <div className="stack">
        {step === undefined ? (
          <Loading />
        ) : step === "done" ? (
          <Notice tone="success">The connection is ready.</Notice>
        ) : "error" in step ? (
          <ErrorNotice error={step.error} />
        ) : (
          <Prompt {...step} />
        )}
        <footer className="row end">
          <Button onClick={onClose}>{step === "done" ? "Done" : "Cancel"}</Button>
        </footer>
      </div>
    </Dialog>
  );
}

function Prompt({ url, code }: { url: string; code: string }) {
  if (!/^https?:\/\//.test(url)) return <ErrorNotice error="the sign-in page is not on the web; check its address" />;
  return (
    <Notice tone="info">
      <a href={url} target="_blank" rel="noreferrer">
        Sign in at {new URL(url).host}
      </a>
      {code ? (
        <>
          , and enter the code <code>{code}</code>.
        </>
      ) : (
        ", in a browser on the machine that Tenon runs on."
      )}{" "}
      Keep this dialog open until you have.
    </Notice>
  );
}
