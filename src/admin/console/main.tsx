import "./s.css"; import {h} from "preact"; console.log(h);
