import yaml

read = yaml.safe_load("base: &base {day: 2027-01-02}\norder: {<<: *base, items: [1, zwei]}")
return yaml.safe_dump(read["order"])
