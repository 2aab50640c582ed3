<?php

use Ramsey\Uuid\Uuid;

return [Uuid::uuid5(Uuid::NAMESPACE_DNS, 'python.org')->toString(), Uuid::uuid4()->getVersion(), Uuid::uuid7()->getVersion()];
