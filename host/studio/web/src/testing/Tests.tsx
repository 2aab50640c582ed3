import { deferred } from "./deferred";

const TestList = deferred(() => import("./TestList"));
const TestPage = deferred(() => import("./TestPage"));

export function Tests({ name }: { name?: string }) {
  return name ? <TestPage name={name} /> : <TestList />;
}
