<?php

namespace Illuminate\Http\Client;

class HttpClientException extends \Exception
{
}
