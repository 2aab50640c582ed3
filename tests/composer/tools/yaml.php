<?php

use Symfony\Component\Yaml\Yaml;

return Yaml::dump(Yaml::parse("base: &base {a: 1}\nitem: {<<: *base, b: [zwei]}")['item']);
