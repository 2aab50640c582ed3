import { v4, v5, v7, validate, version } from "uuid";
return [validate(v4()), v4() !== v4(), version(v7()), v5("example.com", v5.DNS)];
