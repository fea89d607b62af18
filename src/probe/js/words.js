// What a consent banner's text and labels mean, in the languages of the EU and the other large ones. Each entry is the
// start of a word, or with `$` a whole one. Letter case and accents do not matter.

/** @param {string} text */
export const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f\u00ad]/g, "").toLowerCase().replace(/[’`]/g, "'").replace(/\s+/g, " ").trim();

/** Latin, Greek and Cyrillic. Unicode's own classes would take 100 ms a page to compile. */
const LETTER = "[a-z\u00df-\u024f\u0370-\u04ff]";
const WORD_START = `(?<!${LETTER})`;

/** Scripts with no spaces have no starts of words. @param {string} list */
function sourceOf(list) {
  const words = plain(list).replaceAll("$", `(?!${LETTER})`).split(/, ?/);
  const [spaced, others] = [true, false].map((wanted) => words.filter((word) => word < "\u0500" === wanted));
  return `(?:${[`${WORD_START}(?:${spaced.join("|")})`, ...others].join("|")})`;
}
const anyOf = (/** @type {string} */ list) => new RegExp(sourceOf(list));

const COOKIES = `[a-z]*cookie, kakor, informasjonskaps, eväste, ciastecz, süti, kolačić, piškot, küpsis, sīkdat, sīkfail, slapuk, fianá,
  бисквитк, куки$, кукі$, çerez, témoins$, traceurs, trackers, tracking technolog, legitimate interest, berechtigte[a-z]* interesse,
  personali[sz]ed ad, personalisierte werbung, クッキー, 쿠키, ملفات تعريف الارتباط, कुकी, คุกกี้, עוגיות, kuki$`;
const PRIVACY = `privac, consent, datenschutz, einwillig, toestemming, confidentialit, vie privée, samtyck, samtykk, prywatnoś, tietosuoj, soukromí,
  purposes, vendors, partner, tracking`;

const ACCEPTS = `accept, agree, allow, consent$, approve, enable all, got it, understood, i understand, ok$, okay$, yes$, akzept, zustimm, stimme zu,
  stimme$, einverstanden, annehmen, erlaube, zulassen, einwillig, verstanden, ja$, akkoord, toestaan, sta alle, aanvaard, toestemming, prima$, begrepen,
  autoris, d'accord, j'ai compris, oui$, acept, permit, de acuerdo, d'accordo, entendido, sí$, accett, consenti$, acconsent, ho capito, aceit, concord, sim$,
  akcept, zaakcept, zgadzam, zezw, zgod, godkänn, tillåt, tillad, godkend, godta, aksept, hyväksy, salli, přijm, přijím, souhlasím, povol, prija,
  súhlasím, elfogad, fogadom, engedélyez, de acord, приема, приеми, съглас, разреш, αποδοχ, αποδέχ, συμφων, δέχομαι, prihva, slažem, dopust, sprejm,
  strinjam, dovoli, nõus, luba, piekrīt, pieņemt, atļaut, sutink, priimti, leisti, glac, aċċetta, naqbel, приня, принима, соглас, прийня, погодж,
  згод, kabul, izin ver, 同意, 許可, 承諾, 受け入れ, 接受, 允许, 允許, 동의, 수락, 허용, قبول, موافق, أوافق, स्वीकार, terima$, setuju, chấp nhận,
  đồng ý, ยอมรับ, מסכים, אישור`;
const REJECTS = `reject, decline, deny, refus, disagree, disallow, disable all, opt.?out, do not sell, ablehn, lehne, verweiger, weiger, afwijz, wijs af, rechaz,
  denegar, rifiut, nega$, rejeit, recus, odrzu, odmów, odmaw, avvis, avböj, neka$, afvis, avslå, hylkää, kieltäy, kiellä, odmít, nesouhlas, zamítn,
  odmiet, nesúhlas, elutasít, visszautasít, resping, refuz, отхвърл, отказ, откаж, απόρριψ, απορρίπτ, διαφων, odbij, odbaci, zavrn, keeldu, lükka,
  noraid, nepiekrīt, atteikt, atmest, nesutink, atsisak, diúltaigh, irrifjuta, отклон, відхил, відмов, reddet, kabul etmi, izin verme, en hyväksy, nu accept$, nu sunt de acord, withdraw, widerruf, 不允许, 不允許, 허용 안, غير موافق,
  拒否, 同意しない, 同意しません,
  許可しない, 拒绝, 拒絕, 不同意, 不接受, 거부, 동의하지, 동의 안, 비동의, رفض, لا أوافق, अस्वीकार, tolak, từ chối, ปฏิเสธ, ไม่ยอมรับ, דחה, דחייה`;
const NOT = `not$, don't, without, nicht$, ohne, keine, niet$, geen, zonder, sans$, pas$, no$, sin$, non$, senza, não$, sem$, nie$, bez$, inte$, ikke$, utan$,
  uden$, uten$, älä$, nem$, fără, не$, без$, δεν$, χωρίς, ne$, ei$, tidak, không`;
const NO = "no$, nein$, nee$, non$, não$, nie$, nej$, nei$, ne$, nem$, nu$, нет$, ні$, όχι, hayır, liever niet, いいえ";
const THANKS = "thanks?$, thank you, danke, bedankt, dank [uj]e?$, merci, gracias, grazie, obrigad., dziękuję, tack$, tak$, kiitos, děkuji, спасибо, liever niet";
const NO_PROBLEM = "(?:no|geen|kein|pas de|sin|nessun) probl";
/** What a refusal refuses, as in "Withdraw consent". */
const CONSENT = "consent$, einwilligung, zustimmung, toestemming, zgod, permission";
const FILLERS = "the$, strictly, use$, i$, les$, des$, de$, las$, los$, os$, die$, strictement, estrictamente, strettamente, pliki, файлы, soubory, を, 허용";
const NEEDED = `necess, essential, required, mandatory, notwendig, erforderlich, essenzi, essentiell, noodzakelijk, nécess,
  essentiel, neces, esencial, essencia, niezbędn, wymagan, konieczn, nödvändig, nødvendig, välttämät, nezbytn, nutné, nevyhnutn, szükséges,
  необходим, απαραίτητ, αναγκαί, nužn, neophodn, nujn, vajalik, nepiecieš, būtin, riachtanach, необхідн, gerekli, zorunlu, 必須, 必要, 필수`;
const FUNCTIONAL = "functional, technical, technisch, functione, funktion, tecnic";
const ONLY = `only, just$, nur$, alleen, enkel, uniquement, seulement, solo$, apenas, somente, só$, tylko, endast, bara$, kun$, bare$, vain$, pouze, jen$,
  iba$, len$, csak, doar, numai, само$, μόνο, samo$, ainult, tikai, tik$, amháin, только, лише, тільки, sadece, yalnızca, のみ, 仅, 僅, 만`;
const ALL = `all$, alle[nmrs]?$, alla$, tout, tous, tod[oa]s?$, tutt, tudo, wszystk, kaikki, vše, összes, toate, всички, όλ, sve$, vse$, kõik, vis[iu], все$, усі$, всі$, tümü, すべて,
  全, 所有, 모두`;
const AND_OR = "and$, or$, und$, oder$, en$, of$, et$, ou$, y$, o$, e$, och$, og$, и$, ve$, &, \\+, 및, および, 和";
const SAVES = `save, confirm, submit, apply, speicher, bestätig, übernehm, opslaan, bewaar, bewaren, bevestig, enregistr, sauvegard, valider, guardar, salva,
  conferma, zapisz, potwierd, spara, bekräfta, gem$, bekræft, lagre, tallenna, vahvista, ulož, potvr, mentés, запаз, αποθήκευ, επιβεβαίω, spremi,
  shrani, salvesta, saglab, išsaugo, sábháil, сохран, збереж, kaydet, 保存, 저장, حفظ, simpan, lưu`;
const CHOSEN = "select, choice, choix, scelt, keuze, auswahl, ausgewählt, selectie, geselecteerd, sélection, selecc, selezion, seleç, wybr, urval, valda, valgte, valitut, vybran, výběr";
const SETTINGS = `setting, preference, manage, customi, options, choose, choices, configur, adjust, personali, purposes, details, einstell, anpass, verwalt,
  optionen, konfigur, instell, voorkeur, aanpass, beheer, beheren, wijzig, kies, paramètr, gérer, choisir, ajustes, gestion, opciones, impostazion,
  preferenz, gestisci, opzioni, definições, gerir, opções, ustawien, dostosuj, zarządz, preferenc, inställning, anpassa, hantera, indstilling,
  tilpas, innstilling, asetuk, muokkaa, nastav, uprav, přizpůs, beállítás, testreszab, setări, настрой, ρυθμίσ, προτιμήσ, postavk, prilagod, seade,
  iestatīj, nustatym, socruithe, налаштув, ayar, tercih, 設定, 设置, 설정, إعدادات, pengaturan, cài đặt`;
const PAYS = "subscri, abonn, abo$, suscri, abbona, assina, pay$, bezahl, €, £, premium, log ?in, sign ?[iu], anmeld, regist";
const READS = "polic, how to, statement, richtlinie, erklärung, beleid, verklaring, politique, política, informativa, learn, read$, how$, why$, what$, more about, terms, agreement";

export const NAMES_COOKIES = anyOf(COOKIES);
export const NAMES_PRIVACY = anyOf(`${COOKIES}, ${PRIVACY}`);
export const NAMES_ALL = anyOf(ALL);
const [accepts, rejects, needed, functional, only, andOr, saves, chosen, settings, pays, reads] =
  [ACCEPTS, REJECTS, NEEDED, FUNCTIONAL, ONLY, AND_OR, SAVES, CHOSEN, SETTINGS, PAYS, READS].map(anyOf);
/** @type {(...lists: string[]) => RegExp} For taking whole words out. */
const wordsOf = (...lists) => new RegExp(`${sourceOf(lists.join(", "))}${LETTER}*`, "g");
const [REFUSING, OF_NECESSITY, HARMLESS] = [wordsOf(REJECTS, CONSENT), wordsOf(ACCEPTS, NEEDED, COOKIES, FILLERS), wordsOf(NO_PROBLEM)];
const NOT_AFTER = "nicht$, niet$, pas$, inte$, ikke$, geen, keine, no$, none";
const NEGATED = new RegExp(`${sourceOf(NOT)} ?(?:(?:${LETTER}|')+ ){0,2}${sourceOf(ACCEPTS)}|${sourceOf(ACCEPTS)}${LETTER}* ${sourceOf(NOT_AFTER)}`);
const NOT_NEEDED = new RegExp(`${sourceOf(`${NOT}, non, не, 非`)}[ -]?${sourceOf(NEEDED).replace(WORD_START, "")}${LETTER}*`, "g");
const JUST_NO = new RegExp(`^${sourceOf(NO)}(?:[ ,]+${sourceOf(THANKS)})?[.!]?$`);

/** @param {string} label */
const wordsIn = (label) => plain(label).replace(NOT_NEEDED, "optional").replace(HARMLESS, "ok");

export const isNeeded = (/** @type {string} */ label) => needed.test(wordsIn(label.slice(0, 40)));
export const isRefusal = (/** @type {string} */ label) => rejects.test(wordsIn(label.slice(0, 40))) || roleOf(label) === "reject";
export const asksToPay = (/** @type {string} */ label) => pays.test(plain(label));

const [LONGEST_LABEL, MOST_WORDS] = [70, 8];

/** @typedef {"accept" | "reject" | "save" | "settings"} Role */

/**
 * What a control with this label does, where that is plain.
 * @param {string} label
 * @returns {Role | null}
 */
export function roleOf(label) {
  const words = label.length > LONGEST_LABEL ? "" : wordsIn(label).replace(/\(.*\)/, "").trim();
  const count = words.split(" ").length;
  if (!words || count > MOST_WORDS || pays.test(words) || reads.test(words) || words.includes("?")) return null;
  const [isFor, isAll, isAboutSettings] = [accepts.test(words), NAMES_ALL.test(words), settings.test(words)];
  if (rejects.test(words)) {
    if (isAboutSettings && !saves.test(words)) return "settings";
    const rest = words.replace(REFUSING, "");
    return !accepts.test(rest) || needed.test(rest) ? "reject" : andOr.test(words) ? "settings" : null;
  }
  if (NEGATED.test(words)) return andOr.test(words) ? null : "reject";
  if (only.test(words) && (needed.test(words) || functional.test(words))) return isAll || words.includes("optional") ? null : "reject";
  // "Accept necessary" rejects, but any further word could name more.
  if (isFor && needed.test(words) && !isAll) return /[^\s.!]/.test(words.replace(OF_NECESSITY, "")) ? null : "reject";
  if (JUST_NO.test(words)) return "reject";
  if (isFor) return chosen.test(words) && !isAll ? "save" : "accept";
  if (saves.test(words)) {
    if (isAll || /recomm|empfohl|aanbevol/.test(words)) return "accept";
    return count === 1 || isAboutSettings || chosen.test(words) || andOr.test(words) ? "save" : null;
  }
  return isAboutSettings ? "settings" : null;
}
