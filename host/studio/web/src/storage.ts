/** The browser's storage, which may be full or turned off. */
export const storage = {
  get(key: string): string | undefined {
    try {
      return localStorage.getItem(`tenon:${key}`) ?? undefined;
    } catch {
      return undefined;
    }
  },

  /** Returns whether it worked. `undefined` removes the key. */
  set(key: string, value: string | undefined): boolean {
    try {
      if (value === undefined) localStorage.removeItem(`tenon:${key}`);
      else localStorage.setItem(`tenon:${key}`, value);
      return true;
    } catch {
      return false;
    }
  },
};
