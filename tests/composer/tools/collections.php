<?php

$orders = collect([['city' => 'Faro', 'sum' => 2], ['city' => 'Faro', 'sum' => 3], ['city' => 'Beja', 'sum' => 1]]);
return [$orders::class, $orders->lazy()->groupBy('city')->map->sum('sum')->all()];
