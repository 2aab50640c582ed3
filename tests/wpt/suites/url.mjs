export default {
  paths: ["url"],
  skip: [[/searchParams on location|<a> and <area>/, "They need a page"]],
};
