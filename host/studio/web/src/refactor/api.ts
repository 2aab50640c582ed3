/** Planning, applying and undoing renames and deletions. */
import { useQuery } from "@tanstack/react-query";
import { api, bodyOf } from "../api/client";
import type { components } from "../api/schema";

export type Refactoring = components["schemas"]["Refactoring"];
export type Applied = components["schemas"]["AppliedRefactoring"];
export type Plan = components["schemas"]["RefactoringPlan"];
export type Subject = NonNullable<Refactoring["kind"]>;

export function usePlan(body: Refactoring, isWanted: boolean) {
  return useQuery({
    queryKey: ["project", "plan", body],
    queryFn: ({ signal }) => bodyOf(api.POST("/api/refactorings/plan", { body, signal })),
    enabled: isWanted,
    gcTime: 0,
  });
}

export const useHistory = () =>
  useQuery({ queryKey: ["project", "refactorings"], queryFn: () => bodyOf(api.GET("/api/refactorings")) });

/** The server refuses if it would now do anything other than `plan`. */
export const apply = (body: Refactoring, { version }: Plan, terms: { force: boolean; erase: boolean }) =>
  bodyOf(api.POST("/api/refactorings", { body, params: { query: { version, ...terms } } }));

export const undo = (id: string, force: boolean) =>
  bodyOf(api.POST("/api/refactorings/{id}/undo", { params: { path: { id }, query: { force } } }));

export const forget = (id: string) => api.DELETE("/api/refactorings/{id}", { params: { path: { id } } });
