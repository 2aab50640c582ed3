<?php

$handler = new Monolog\Handler\StreamHandler($stream = fopen('php://memory', 'w+'));
$handler->setFormatter(new Monolog\Formatter\LineFormatter('%level_name% %message% %context%'));
(new Monolog\Logger('shop', [$handler]))->warning('Low stock', ['left' => 2]);
return stream_get_contents($stream, offset: 0);
