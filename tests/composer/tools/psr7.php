<?php

use GuzzleHttp\Psr7\{Message, Request, Uri, UriResolver};

$uri = UriResolver::resolve(new Uri('https://example.com/a/b'), new Uri('../c?d=é'));
return Message::toString(new Request('POST', $uri, [], 'hi'));
