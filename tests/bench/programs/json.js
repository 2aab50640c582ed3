const records = Array.from({ length: 20000 }, (_, id) => ({ id, name: `name ${id}`, tags: ["a", "b"], price: id / 8 }));
let length = 0;
for (let round = 0; round < 3; round++) length += JSON.parse(JSON.stringify(records)).length;
return length;
