const orders = Array.from({ length: 60000 }, (_, id) => ({ id, city: `city ${(id * 7919) % 503}`, total: ((id * 31) % 997) / 4 }));
const totals = new Map();
for (const { city, total } of orders.filter((order) => order.total > 10)) totals.set(city, (totals.get(city) ?? 0) + total);
orders.sort((a, b) => b.total - a.total || a.id - b.id);
return [[...totals].sort((a, b) => b[1] - a[1])[0][0], orders[0].id];
