export default {
  paths: ["dom/abort", "dom/events"],
};
