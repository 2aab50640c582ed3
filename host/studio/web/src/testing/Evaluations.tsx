import { deferred } from "./deferred";

const EvaluationList = deferred(() => import("./EvaluationList"));
const EvaluationPage = deferred(() => import("./EvaluationPage"));

export function Evaluations({ name }: { name?: string }) {
  return name ? <EvaluationPage name={name} /> : <EvaluationList />;
}
