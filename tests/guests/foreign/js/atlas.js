// The world `atlas`, for jco. It knows nothing of Tenon.

export const places = {
  mostPolar(candidates) {
    if (candidates.length === 0) throw { tag: "no-places" };
    const place = candidates.reduce((best, next) => (Math.abs(next.latitude) > Math.abs(best.latitude) ? next : best));
    if (Math.abs(place.latitude) > 90) throw { tag: "off-the-globe", val: place.name };
    return { place, hemisphere: place.latitude < 0 ? "south" : "north" };
  },
};

export async function postAll(urls, note) {
  const post = async (url) => {
    const response = await globalThis.fetch(url, { method: "POST", body: note });
    return `${response.status} ${await response.text()}`;
  };
  try {
    return await Promise.all(urls.map(post));
  } catch (error) {
    throw String(error);
  }
}

export const reverse = (data) => data.reverse();
