<?php

use League\Csv\{Reader, Writer};

$writer = Writer::createFromString();
$writer->insertAll([['city', 'note'], ['São Paulo', 'says "hi", twice']]);
return [...Reader::createFromString($writer->toString())->setHeaderOffset(0)];
