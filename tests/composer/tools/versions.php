<?php

use Composer\InstalledVersions;

return [InstalledVersions::getPrettyVersion('twig/twig')[0], InstalledVersions::isInstalled('no/such')];
