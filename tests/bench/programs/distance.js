const [left, right] = ["kitten on a mitten ".repeat(40), "sitting in a kitchen ".repeat(40)];
let above = Array.from({ length: right.length + 1 }, (_, column) => column);
for (let row = 1; row <= left.length; row++) {
  const costs = [row];
  for (let column = 1; column <= right.length; column++) {
    const change = left[row - 1] === right[column - 1] ? 0 : 1;
    costs.push(Math.min(above[column] + 1, costs[column - 1] + 1, above[column - 1] + change));
  }
  above = costs;
}
return above.at(-1);
