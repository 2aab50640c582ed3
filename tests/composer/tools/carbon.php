<?php

use Carbon\CarbonImmutable;

$start = CarbonImmutable::parse('2027-01-31 09:00', 'Europe/Lisbon');
$due = $start->addMonthsNoOverflow(3);
return [$due->toIso8601String(), $due->diffForHumans($start), $due->locale('de')->isoFormat('dddd, D. MMMM')];
