const _ = require("lodash");
const rows = [{ team: "a", n: 1 }, { team: "b", n: 2 }, { team: "a", n: 4 }];
return [_.mapValues(_.groupBy(rows, "team"), (group) => _.sumBy(group, "n")), _.template("Hi <%= x %>")({ x: "Ana" })];
